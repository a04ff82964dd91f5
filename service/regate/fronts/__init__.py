"""Front ends. Each translates one protocol to a `Decider` call and back."""
