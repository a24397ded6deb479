"""What the API server has said: the little of each kind of object that is kept, and the Store that holds it."""
