"""Running under Daphne."""
