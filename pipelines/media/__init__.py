"""Pictures and video: reading, writing and drawing."""
