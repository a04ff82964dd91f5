"""Deciding past requests again under a candidate policy, to see what it would change."""
