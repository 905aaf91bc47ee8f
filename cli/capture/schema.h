/* The layout of each record, as data. The writer and the reader know records only through it. */
#pragma once

#include "cli/capture/records.h"

enum capture_storage {
    STORAGE_DEFINITION, /* has an id; equal ones merge */
    STORAGE_EVENT,      /* kept in order */
    STORAGE_STREAM,     /* written in columns, and not kept */
};

enum field_type {
    FIELD_BOOL,
    FIELD_UINT32,
    FIELD_UINT64,
    FIELD_TEXT,
    FIELD_BYTES,
    FIELD_TIME,
    FIELD_SERIAL, /* 64 bits; as with times, a stream holds the difference from the row before */
    FIELD_REFERENCE,
    FIELD_CHOICE,
};

struct capture_field {
    size_t offset;
    enum field_type type;
    enum capture_kind target; /* of a reference */
    uint32_t count, fallback; /* a choice from `count` up reads as `fallback` */
};

struct capture_schema {
    uint32_t tag;
    enum capture_storage storage;
    size_t size;
    const struct capture_field *fields;
    size_t field_count;
    size_t identity_count; /* the leading fields that identify a definition */
};

extern const struct capture_schema capture_schemas[CAPTURE_KIND_COUNT];

#define CAPTURE_MEMBER_ROW(KIND, name, table, tag, storage) struct capture_##name name;
union capture_record {
    CAPTURE_RECORDS(CAPTURE_MEMBER_ROW)
};

/* Returns CAPTURE_KIND_COUNT for a tag that this version does not know. */
enum capture_kind capture_kind_of_tag(uint64_t tag);

static inline bool field_is_stepped(const struct capture_field *field)
{
    return field->type == FIELD_TIME || field->type == FIELD_SERIAL;
}

/* For every type but texts and bytes. */
static inline uint64_t field_number(const struct capture_field *field, const void *record)
{
    const void *member = (const char *)record + field->offset;
    if (field->type == FIELD_BOOL)
        return *(const bool *)member;
    if (field->type == FIELD_UINT64 || field_is_stepped(field))
        return *(const uint64_t *)member;
    return *(const uint32_t *)member;
}

static inline void field_set_number(const struct capture_field *field, void *record, uint64_t value)
{
    void *member = (char *)record + field->offset;
    if (field->type == FIELD_BOOL)
        *(bool *)member = value != 0;
    else if (field->type == FIELD_UINT64 || field_is_stepped(field))
        *(uint64_t *)member = value;
    else if (field->type == FIELD_CHOICE && value >= field->count)
        *(uint32_t *)member = field->fallback;
    else
        *(uint32_t *)member = (uint32_t)value;
}

static inline bool field_is_number(const struct capture_field *field)
{
    return field->type != FIELD_TEXT && field->type != FIELD_BYTES;
}

/* For texts, without their NUL, and for bytes. */
struct capture_bytes field_bytes(const struct capture_field *field, const void *record);
void field_set_bytes(const struct capture_field *field, void *record, struct capture_bytes bytes);
