"""Facts about the two Mayo sets."""

AAPM_URL = "https://aapm.app.box.com/s/eaw4jddb53keg1bptavvvd1sf4x3pe9h"
AAPM_SLICES_3MM = {
    "L067": 224,
    "L096": 330,
    "L109": 128,
    "L143": 234,
    "L192": 240,
    "L286": 210,
    "L291": 343,
    "L310": 214,
    "L333": 244,
    "L506": 211,
}
# The patients of LDCT-and-Projection-data who have both doses, from the Imaging Data Commons' index.
_TCIA_CHESTS = """C002 C004 C012 C016 C021 C027 C030 C050 C052 C067 C077 C081 C095 C099 C107 C111 C120 C121 C124 C128
    C130 C135 C158 C160 C162 C166 C170 C179 C190 C193 C202 C203 C218 C219 C224 C227 C232 C234 C241 C246 C249 C252 C257
    C258 C261 C267 C268 C280 C295 C296"""
_TCIA_ABDOMENS = """L004 L006 L014 L019 L033 L049 L056 L057 L058 L064 L071 L072 L075 L077 L081 L107 L110 L114 L116 L123
    L125 L131 L134 L145 L148 L150 L160 L170 L175 L178 L179 L186 L187 L193 L203 L209 L210 L212 L219 L220 L221 L229 L232
    L237 L241 L248 L266 L273 L277 L299"""
PATIENT_IDS = {  # by collection; no ID is in two
    "aapm": frozenset(AAPM_SLICES_3MM),
    "tcia-chest": frozenset(_TCIA_CHESTS.split()),
    "tcia-abdomen": frozenset(_TCIA_ABDOMENS.split()),
}
TCIA_SLICES = {"tcia-chest": 17_313, "tcia-abdomen": 8_159}
ANATOMY = {"aapm": "abdomen", "tcia-chest": "chest", "tcia-abdomen": "abdomen"}

# GUSL's paper tests on L506. The AdaIN paper does not name its five, so these are ldct-benchmark's.
TEST_PATIENTS = {
    "aapm": ("L506",),
    "tcia-chest": ("C121", "C135", "C170", "C249", "C280"),
    "tcia-abdomen": ("L006", "L107", "L220", "L221", "L241"),
}
