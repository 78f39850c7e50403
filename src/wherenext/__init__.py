"""Next-location prediction from GPS traces or check-ins."""
