"""A disk, S3, GCS and Azure Blob, behind one interface."""
