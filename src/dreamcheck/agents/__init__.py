"""What each client keeps where, what it loads, and its transcripts as common events."""
