"""The scanner that every model shares, and the cascade that tk-train builds."""
