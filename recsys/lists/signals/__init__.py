"""The evidence for P(interact), with one file for each family. `family.py` has their protocol.

Items are named here by their popularity rank, from the most had down. An operator that covers only
the well-known items then fills only its first rows.
"""
