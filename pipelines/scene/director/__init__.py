"""The director engine: a generated video, and then the footage route."""
