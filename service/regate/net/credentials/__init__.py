"""Credentials that must be fetched or computed, as OPA's `services.*.credentials` names them.

Each kind is a frozen value that meets `services.Credentials`, and making one contacts nobody.
The values are part of the settings, so the modules that hold them import the providers' libraries
and the HTTP client only when they fetch.
"""
