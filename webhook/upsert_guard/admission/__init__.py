"""AdmissionReview in and out, with the recorder's patch."""
