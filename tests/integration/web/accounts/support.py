NEW = "a long and rare phrase"
