"""The stack: members that earn their weights out of fold, and the pilot that picks them."""
