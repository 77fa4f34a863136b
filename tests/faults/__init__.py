"""The fault suite. docs/explanation/faults.md says what it does."""
