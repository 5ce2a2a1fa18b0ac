"""The service's side of the companion, which only reports and obeys.

Each `Report` holds all of a session's state, so a service that has just started can answer it. The
`CompanionHandler` passes its calls to the ledger, and gives the `CompanionReply`: `Ordering` decides on actions,
`BodyFixes` on bodies, and the `Screen` words what the session shows: its line, `/cachepin` and the dear
`moments`. No order that costs money leaves without an id from the `SpendingGuard`.
"""
