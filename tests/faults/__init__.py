"""The fault suite. docs/faults.md says what it does."""
