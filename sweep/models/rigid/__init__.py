"""What `top` and `classic` share: the columns, events and pictures of a rigid body on a floor."""
