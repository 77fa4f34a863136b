"""The only writer of state. Each public function is one transaction, and checks the actor's rights itself."""
