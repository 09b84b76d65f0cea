"""Measuring whether a backend grows."""

import os

import pytest

# AddressSanitizer keeps freed memory from being used again.
MEASURABLE = "IDEMKEY_SANITIZE" not in os.environ and os.path.exists("/proc/self")
measures_memory = pytest.mark.skipif(not MEASURABLE, reason="cannot measure memory")

# Leaking the smallest chunk there is, once a call, would be well over this.
ALLOWED_GROWTH = 512 * 1024

# The process's own figure also covers what libraries get from malloc.
SAMPLER = r"""
    CREATE FUNCTION memory() RETURNS jsonb VOLATILE LANGUAGE sql AS $$
        SELECT jsonb_build_object(
            'contexts', (SELECT sum(total_bytes) FROM pg_backend_memory_contexts),
            'process', 1024 * substring(pg_read_file('/proc/self/status')
                                        FROM 'RssAnon:\s*(\d+) kB')::bigint)
    $$
"""


def assert_flat(samples, allowance=0):
    assert len(samples) >= 10
    # The first sample is taken before the sampler has filled its own caches.
    for measure in "contexts", "process":
        sizes = [sample[measure] for sample in samples[1:]]
        assert max(sizes) - sizes[0] < ALLOWED_GROWTH + allowance, f"{measure}: {sizes}"
