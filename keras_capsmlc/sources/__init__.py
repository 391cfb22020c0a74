"""Each thing that scores labels. A source fits, scores, explains and saves itself."""
