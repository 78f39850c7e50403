"""What the formats share: finding and streaming files, and typing their columns."""
