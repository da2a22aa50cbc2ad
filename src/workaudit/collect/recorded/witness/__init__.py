"""What a broker can show of the work that a recorder's log says is waiting. No message is ever received."""
