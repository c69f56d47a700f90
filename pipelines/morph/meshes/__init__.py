"""Keys that are meshes: their proxies and views, and what pulls a shape onto one."""
