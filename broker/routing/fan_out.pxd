cimport cython

from seshat.overlay.envelope cimport Envelope

from .cursor cimport Cursor, RoutedSubscription
from .delivery cimport Delivery, RoutedBatch
from .subscription_index cimport BatchMatches

cdef object ACTIVE, LIVE


@cython.locals(
    envelope=Envelope,
    subscriptions=dict,
    found=dict,
    hits=list,
    allowed=bint,
    cursor=Cursor,
    subscription=RoutedSubscription,
    start=cython.longlong,
)
cpdef list fan_out(RoutedBatch batch, BatchMatches matches, Cursor replaying)
