"""Where numbers are uncertain, the share of the tops that they allow which shows the event."""
