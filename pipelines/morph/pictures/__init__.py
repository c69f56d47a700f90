"""Keys that are pictures: their mattes, layers and inflated shapes, and what pulls a shape onto one."""
