"""Setting the constants that `tune` leaves open, by the return of whole episodes."""
