"""ECDSA P-256 in the forms that WebCrypto uses: a key is its uncompressed point, a signature is r then s."""

import hashlib
from base64 import b64decode, b64encode
from typing import Literal

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

_CURVE = ec.SECP256R1()
_ALGORITHM = ec.ECDSA(hashes.SHA256())


def new_private_key() -> str:
    return f"{ec.generate_private_key(_CURVE).private_numbers().private_value:064x}"


def public_key_of(private_key: str) -> str:
    point = _load(private_key).public_key()
    encoded = point.public_bytes(serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint)
    return b64encode(encoded).decode()


def key_id(public_key: str) -> str:
    return hashlib.sha256(public_key.encode()).hexdigest()[:12]


def statement(signer: Literal["receiver", "browser"], address: str, *keys_and_nonces: str) -> bytes:
    """The text that each side signs. The address stops a program on another port from relaying the exchange."""
    return "\n".join(("moorage-pairing-v1", signer, address, *keys_and_nonces)).encode()


def sign(private_key: str, text: bytes) -> str:
    r, s = utils.decode_dss_signature(_load(private_key).sign(text, _ALGORITHM))
    return b64encode(r.to_bytes(32) + s.to_bytes(32)).decode()


def is_signed(public_key: str, signature: str, text: bytes) -> bool:
    try:
        raw = b64decode(signature)
        encoded = utils.encode_dss_signature(int.from_bytes(raw[:32]), int.from_bytes(raw[32:]))
        ec.EllipticCurvePublicKey.from_encoded_point(_CURVE, b64decode(public_key)).verify(encoded, text, _ALGORITHM)
    except (InvalidSignature, ValueError):
        return False
    return True


def _load(private_key: str) -> ec.EllipticCurvePrivateKey:
    return ec.derive_private_key(int(private_key, 16), _CURVE)
