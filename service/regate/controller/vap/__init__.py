"""Has the API server enforce constraints by itself, as ValidatingAdmissionPolicies."""
