"""The tray icon, its menu, and the panel that shows it."""
