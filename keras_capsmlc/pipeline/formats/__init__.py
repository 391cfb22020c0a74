"""The saved formats. A released one never changes: an older one is translated into the newest."""
