"""The pipeline options of Beam that configure our storage clients too."""

STORAGE_OPTIONS = (
    "s3_endpoint_url",
    "s3_region_name",
    "s3_access_key_id",
    "s3_secret_access_key",
    "s3_session_token",
    "azure_connection_string",
    "blob_service_endpoint",
)
