"""One person's exports, their titles in a catalogue, and their saved profiles."""
