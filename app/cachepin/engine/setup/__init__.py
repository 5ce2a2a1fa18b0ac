"""Installs the engine, and finds and downloads models."""
