/* A binary heap of pointers, kept in a VECTOR with the first in its order at index 0. */
#ifndef CALLTAP_SUPPORT_HEAP_H
#define CALLTAP_SUPPORT_HEAP_H

#include <stddef.h>

/* Moves the item at `from` down to where it belongs. A macro, so that `is_before` is inlined. */
#define HEAP_SINK(heap, from, is_before) \
    do { \
        size_t at_ = (from); \
        if (at_ >= (heap).count) \
            break; \
        __auto_type items_ = (heap).items; \
        __auto_type moved_ = items_[at_]; \
        for (size_t child_; (child_ = 2 * at_ + 1) < (heap).count; at_ = child_) { \
            child_ += child_ + 1 < (heap).count && is_before(items_[child_ + 1], items_[child_]); \
            if (!is_before(items_[child_], moved_)) \
                break; \
            items_[at_] = items_[child_]; \
        } \
        items_[at_] = moved_; \
    } while (0)

#endif
