"""Azure's definitions, field mappings and type conversion."""
