"""GUSL, "A Green Learning Approach to LDCT Image Restoration": Saab features and boosted trees, coarse to fine.

Our additions are in `guided`.
"""
