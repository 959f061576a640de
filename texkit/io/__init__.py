"""Files in and out: stores, images, tables and annotation formats."""
