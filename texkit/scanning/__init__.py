"""What every model offers, and the one scanner that they share."""
