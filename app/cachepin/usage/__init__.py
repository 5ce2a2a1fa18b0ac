"""What the calls add up to. No I/O.

`Totals` are summed from slices, which a `Report` holds by session and `groups` by anything else. `health`, `limits`
and `alerts` judge them.
"""
