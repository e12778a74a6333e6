"""AdmissionReview in and out, the recorder's patch, and the CEL filter."""
