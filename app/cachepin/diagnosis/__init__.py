"""Why a call read less from the cache than it could have. No I/O.

`rules` take one conversation's `Observed` calls in order. Where both requests were seen, `difference` says where
they part. `evidence` names the `Cause`, and `advice` says what to do about it.
"""
