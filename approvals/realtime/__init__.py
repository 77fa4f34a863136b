"""Wake-ups, and the long polls that wait for them."""
