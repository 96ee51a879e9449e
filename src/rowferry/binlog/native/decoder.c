/* The event loop: it checks each event, follows files and offsets, and stops at the goal. */
#include "decoder.h"

#include "compressed.h"
#include "crc32.h"
#include "events.h"

#define CHECKSUM_SIZE 4
#define ARTIFICIAL_FLAG 0x20
#define FORMAT_VERSION 4
#define SERVER_VERSION_AND_TIME_SIZE 54

enum { NO_CHECKSUM, CRC32_CHECKSUM };

Decoder *decoder_new(Host host, Bytes description) {
    Decoder *decoder = calloc(1, sizeof(Decoder));
    if (decoder && (decoder->tables = tables_new(description))) {
        decoder->host = host;
        decoder->chunk.inflate_value = inflate_value;
        decoder->chunk.decoder = decoder;
        return decoder;
    }
    free(decoder);
    return NULL;
}

void decoder_clear(Decoder *decoder) {
    chunk_clear(&decoder->chunk);
    gtids_clear(&decoder->gtids);
    buffer_free(&decoder->inflated_value);
}

void decoder_begin(Decoder *decoder, Goal goal) {
    decoder_clear(decoder);
    buffer_free(&decoder->inflated);
    decoder->progress = (Progress){.goal = goal, .has_checksums = true};
    decoder->gtids.are_known = goal.knows_gtids;
    decoder->chunk.transaction.logged_at = goal.clock;
}

void decoder_free(Decoder *decoder) {
    decoder_clear(decoder);
    buffer_free(&decoder->inflated);
    tables_free(decoder->tables);
    free(decoder);
}

static Outcome unless(Decoder *decoder, Problem problem) {
    decoder->progress.problem = problem;
    return problem ? EVENT_REFUSED : GOING_ON;
}

/* Notes that the offset is between transactions. */
static Outcome arrive_at(Progress *progress, uint64_t offset) {
    const Goal *goal = &progress->goal;
    progress->boundary = offset;
    bool is_reached = goal->is_one_transaction                     ? progress->has_read_transaction
                      : progress->file.number == goal->file_number ? offset >= goal->offset
                                                                   : progress->file.number > goal->file_number;
    return is_reached ? GOAL_REACHED : GOING_ON;
}

/* Takes the checksum off the event's body. A format description says itself whether it has one, and always has room. */
static Problem check(Progress *progress, Event *event, Bytes bytes) {
    if (event->body.overran || event->size != bytes.size) return "is not as long as its header says";
    bool is_format = event->type == FORMAT_DESCRIPTION_EVENT;
    if (!is_format && !progress->has_checksums) return NULL;
    if (event->body.left < CHECKSUM_SIZE + (size_t)is_format) return CUT_SHORT;
    event->body.left -= CHECKSUM_SIZE;
    size_t size = bytes.size - CHECKSUM_SIZE;
    if (is_format) {
        if (bytes.at[size - 1] > CRC32_CHECKSUM) return "has a kind of checksum that rowferry does not know";
        if (!(progress->has_checksums = bytes.at[size - 1] == CRC32_CHECKSUM)) return NULL;
    }
    uint64_t checksum = take_number(&(Cursor){bytes.at + size, CHECKSUM_SIZE, false}, CHECKSUM_SIZE);
    return checksum == crc32_of(bytes.at, size) ? NULL : "does not match its checksum";
}

/* The dump sends a made-up rotate event before each file. */
static Problem announce_file(Decoder *decoder, Cursor *body) {
    LogFile *file = &decoder->progress.next_file;
    file->offset = take_number(body, 8);
    Bytes name = take_rest(body);
    size_t digits = 0;
    while (digits < name.size && (uint8_t)(name.at[name.size - 1 - digits] - '0') < 10) digits++;
    if (!digits || digits == name.size || name.at[name.size - 1 - digits] != '.' || name.size > MAX_FILE_NAME)
        return "does not name a log file";
    memcpy(file->name, name.at, file->name_size = name.size);
    file->number = 0;
    for (size_t i = name.size - digits; i < name.size; i++) file->number = file->number * 10 + (name.at[i] - '0');
    return transaction_break_off(decoder);
}

/* Each file's format description follows, even if the dump starts further on. */
static Outcome enter_file(Decoder *decoder, Event *event) {
    Progress *progress = &decoder->progress;
    uint64_t version = take_number(&event->body, 2);
    take_bytes(&event->body, SERVER_VERSION_AND_TIME_SIZE);
    if (version != FORMAT_VERSION || take_number(&event->body, 1) != HEADER_SIZE)
        return unless(decoder, "describes a format that rowferry does not know");
    if (!progress->next_file.name_size) return unless(decoder, "describes a file that the server has not named");
    if (progress->file.name_size)
        progress->has_read_event = true;
    else if (progress->goal.file_created >= 0 && progress->goal.file_created != event->timestamp)
        return OTHER_FILE;
    progress->file = progress->next_file;
    progress->next_file.name_size = 0;
    progress->file_created = event->timestamp;
    decoder->chunk.file = (Bytes){progress->file.name, progress->file.name_size};
    if (progress->goal.is_one_transaction && progress->has_read_event && !progress->has_read_transaction)
        return MISPLACED;
    Outcome outcome = arrive_at(progress, progress->file.offset);
    if (outcome != GOING_ON || !event->end_offset) return outcome;
    progress->has_read_event = true;
    return arrive_at(progress, progress->file.offset += event->size);
}

/* The bytes from the present offset to the end of the event. A header has only the low 32 bits of an offset. */
static uint32_t distance_to_end(const Progress *progress, const Event *event) {
    return event->end_offset - (uint32_t)progress->file.offset;
}

static Problem advance(Progress *progress, const Event *event) {
    /* MariaDB keeps back each statement's text and an encrypted file's key, and since 11.4 omits most offsets. */
    bool is_in_mariadb_transaction = progress->stage != BETWEEN_TRANSACTIONS && progress->gtid.is_mariadb;
    bool may_skip = progress->goal.is_by_gtid || is_in_mariadb_transaction || event->type == GTID_LIST_EVENT;
    bool has_offset = event->end_offset || !is_in_mariadb_transaction;
    uint32_t distance = has_offset ? distance_to_end(progress, event) : event->size;
    if (distance < event->size || (distance > event->size && !may_skip)) return "does not follow the one before it";
    progress->file.offset += distance;
    progress->event_offset = progress->file.offset - event->size;
    return NULL;
}

static Outcome read_logged_event(Decoder *decoder, Event *event, bool is_first) {
    Progress *progress = &decoder->progress;
    Problem problem = advance(progress, event);
    if (problem) return unless(decoder, problem);
    progress->has_read_event = true;
    bool has_skipped = progress->stage == BETWEEN_TRANSACTIONS && progress->event_offset != progress->boundary;
    if (has_skipped && arrive_at(progress, progress->event_offset) == GOAL_REACHED) return GOAL_REACHED;
    problem = event_apply(decoder, event);
    if (is_first && problem == OUTSIDE_TRANSACTION) return MISPLACED;
    if (problem) return unless(decoder, problem);
    if (progress->goal.is_one_transaction && !progress->has_read_transaction) return MISPLACED;
    return progress->stage == BETWEEN_TRANSACTIONS ? arrive_at(progress, progress->file.offset) : GOING_ON;
}

static Outcome read_event(Decoder *decoder) {
    Progress *progress = &decoder->progress;
    Bytes bytes;
    progress->event_offset = progress->file.offset;
    Outcome outcome = decoder->host.next_event(decoder->host.context, &bytes);
    if (outcome != GOING_ON) return outcome;
    Event event = event_of(bytes);
    Problem problem = check(progress, &event, bytes);
    bool is_first = progress->file.name_size && !progress->has_read_event && !progress->goal.is_by_gtid;
    bool is_made_up = event.flags & ARTIFICIAL_FLAG || event.type == HEARTBEAT_EVENT;

    if (!problem) {
        if (event.type == FORMAT_DESCRIPTION_EVENT) return enter_file(decoder, &event);
        if (event.type == ROTATE_EVENT && is_made_up) return unless(decoder, announce_file(decoder, &event.body));
        if (event.type == START_ENCRYPTION_EVENT) return GOING_ON;
        if (!progress->file.name_size || progress->next_file.name_size) problem = "comes before its file's description";
    }
    /* Asked to start inside an event, a server may send whatever is there. */
    if (is_first && distance_to_end(progress, &event) != event.size) return MISPLACED;
    if (problem) return unless(decoder, problem);
    if (is_made_up && (event.type == HEARTBEAT_EVENT || event.type == GTID_LIST_EVENT)) {
        /* This is how a dump by GTID says how far it has skipped. */
        if (!progress->goal.is_by_gtid || progress->stage != BETWEEN_TRANSACTIONS) return GOING_ON;
        return arrive_at(progress, progress->file.offset += distance_to_end(progress, &event));
    }
    return read_logged_event(decoder, &event, is_first);
}

static Outcome read_payload_event(Decoder *decoder) {
    Progress *progress = &decoder->progress;
    Event event;
    Problem problem = payload_take_event(decoder, &event);
    if (!problem) problem = event_apply(decoder, &event);
    if (!problem && progress->payload_left && progress->stage == BETWEEN_TRANSACTIONS)
        problem = "goes on after the end of its transaction";
    if (problem || progress->payload_left) return unless(decoder, problem);
    return (problem = payload_end(decoder)) ? unless(decoder, problem) : arrive_at(progress, progress->file.offset);
}

Outcome decoder_fill(Decoder *decoder, size_t chunk_size) {
    while (decoder->chunk.size + decoder->gtids.runs.size < chunk_size) {
        Outcome outcome = decoder->progress.is_in_payload ? read_payload_event(decoder) : read_event(decoder);
        if (outcome != GOING_ON) return outcome;
    }
    return CHUNK_FULL;
}
