"""The faults. Each waits for proof that it happened, from the kernel or the brokers where they can give it, and
returns that proof in words. The caller then lets the gates recover."""
