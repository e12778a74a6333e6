"""`check --plan`: what a Terraform plan or a Pulumi preview would do to others' objects."""
