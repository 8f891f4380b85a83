"""Encoding files and folders: resume, the local pool and Ray."""
