"""Regate beside real OPA and regopy, on the same work in the same run."""
