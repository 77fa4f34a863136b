"""What an uploaded file is, and what can be read from it. Its bytes and its name are both untrusted."""
