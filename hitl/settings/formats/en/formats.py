"""Pages show times in the reader's zone, so every time that Django prints says which that is."""

DATETIME_FORMAT = "Y-m-d H:i:s T"
