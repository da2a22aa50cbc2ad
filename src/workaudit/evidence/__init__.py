"""Evidence files in, typed relations out."""
