"""cachepin's own files: where they lie, the one configuration, and the routes that clients were given."""
