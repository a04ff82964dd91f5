"""The kinds of `services.*.credentials` that must be fetched or computed. None is fetched here."""
