"""One job over many recordings, on this computer's cores or on a cluster."""
