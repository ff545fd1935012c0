"""What is sent, by family. Each line is a template; a number before it makes it that many times as likely.

    WORD, 12, ~    stands as it is         word     a random argument of that kind (see Generator)
    [a b]          may be left out         (a|b)    one of them
    {a b}          a few times, or rarely hundreds of times
    <a b>          how many times, then that many times
    a ; b          two requests

Marks before a line:

    new      Redis 7.0 lacks the command, or answers otherwise than 8.8
    exact    never garbled, since a garbled form could leave the two servers with different data by right
    queued   sent only inside MULTI, where it cannot block
"""

EXPIRY = "EX seconds|PX millis|EXAT unixtime|PXAT unixmillis"
CONDITION = "[(NX|XX|GT|LT)]"
SCANNING = "0 [MATCH pattern] COUNT 1000000"
LIMIT = "[LIMIT index index]"
WEIGHING = "[WEIGHTS score score] [AGGREGATE (SUM|MIN|MAX)]"
REFERENCES = "(KEEPREF|DELREF|ACKED|ACKED)"
THRESHOLD = "(MAXLEN [=] (count|500)|MINID [=] id)"
TRIMMING = f"((KEEPREF|DELREF) {THRESHOLD}|ACKED (MAXLEN 0|MINID [=] id|MINID id))"

FAMILIES = {
    "string": f"""
        4 SET key value [(NX|XX)] [GET] [({EXPIRY}|KEEPTTL)]
        new SET key value (IFEQ value|IFNE value) [GET] [({EXPIRY}|KEEPTTL)]
        new exact SET key value (IFDEQ digest|IFDNE digest) [GET] [({EXPIRY}|KEEPTTL)]
        new DELEX key [(IFEQ value|IFNE value|IFDEQ digest|IFDNE digest)]
        new DIGEST key
        2 SET key (integer|float)
        3 (GET|STRLEN|GETDEL) key
        2 (SETNX|GETSET|APPEND) key value
        (SETEX key seconds|PSETEX key millis) value
        GETEX key [({EXPIRY}|PERSIST)]
        (GETRANGE|SUBSTR) key index index
        SETRANGE key offset value
        MGET key {{other}}
        (MSET|MSETNX) key value [other value]
        new MSETEX <other value> [(NX|XX)] [({EXPIRY}|KEEPTTL)]
        2 (INCR|DECR) key
        2 (INCRBY|DECRBY) key integer
        INCRBYFLOAT key float
        new INCREX key [BYINT integer] [SATURATE] [LBOUND integer] [UBOUND integer] [({EXPIRY}|PERSIST) [ENX]]
        new INCREX key BYFLOAT float [SATURATE] [LBOUND float] [UBOUND float] [({EXPIRY}|PERSIST) [ENX]]
        exact MSET lcs:0 member lcs:1 member ; LCS lcs:0 lcs:1 [(LEN|IDX [MINMATCHLEN count] [WITHMATCHLEN])]
    """,
    "bitmap": """
        3 SETBIT key offset (0|1)
        GETBIT key offset
        2 BITCOUNT key [index index [(BYTE|BIT)]]
        2 BITPOS key (0|1) [index [index [(BYTE|BIT)]]]
        BITOP (AND|OR|XOR) key other [other] [other]
        BITOP NOT key other
        new BITOP (DIFF|DIFF1|ANDOR|ONE) key other [other] [other]
        3 exact BITFIELD key {[OVERFLOW (WRAP|SAT|FAIL)] (GET width slot|(SET|INCRBY) width slot operand)}
        exact BITFIELD key (SET (u64|i0|X) 0 1|SET u8 (-1|#X) 1|INCRBY u8 0 [X]|OVERFLOW [X]|X)
        BITFIELD_RO key {GET width slot}
        SET key value
        GET key
    """,
    "hash": f"""
        6 (HSET|HMSET) key {{member value}}
        HSETNX key member value
        3 (HGET|HEXISTS|HSTRLEN) key member
        3 (HMGET|HDEL) key {{member}}
        2 (HLEN|HGETALL|HKEYS|HVALS) key
        HINCRBY key member integer
        HINCRBYFLOAT key member float
        HRANDFIELD key [index [WITHVALUES]]
        exact HSCAN key {SCANNING}
        new exact HSCAN key {SCANNING} NOVALUES
        exact EVAL scan_script 1 key HSCAN (3|40)
        2 new (HEXPIRE key seconds|HPEXPIRE key millis) {CONDITION} FIELDS <member>
        2 new (HEXPIREAT key unixtime|HPEXPIREAT key unixmillis) {CONDITION} FIELDS <member>
        3 new (HTTL|HPTTL|HEXPIRETIME|HPEXPIRETIME|HPERSIST|HGETDEL) key FIELDS <member>
        new HGETEX key [({EXPIRY}|PERSIST)] FIELDS <member>
        2 new HSETEX key [(FNX|FXX)] [({EXPIRY}|KEEPTTL)] FIELDS <member value>
    """,
    "set": f"""
        6 SADD key {{member}}
        2 SADD key {{integer}}
        3 (SREM|SMISMEMBER) key {{member}}
        SISMEMBER key member
        2 (SCARD|SMEMBERS) key
        SMOVE key other member
        2 (SUNION|SINTER|SDIFF) key [other] [other]
        2 (SUNIONSTORE|SINTERSTORE|SDIFFSTORE) key other [other] [other]
        SINTERCARD <other> [LIMIT count]
        SRANDMEMBER key [index]
        exact SSCAN key {SCANNING}
        exact EVAL scan_script 1 key SSCAN (3|40)
        exact (SPOP key (0|-1|1000000)|EVAL pop_script 1 key count)
    """,
    "list": """
        8 (LPUSH|RPUSH|LPUSH|RPUSH|LPUSHX|RPUSHX) key {value}
        3 (LPOP|RPOP) key [count]
        LLEN key
        LINDEX key index
        2 LRANGE key index index
        LTRIM key (index index|count -2)
        2 exact LSET key (index|index|index|X) value
        2 LINSERT key (BEFORE|AFTER) value value
        2 LREM key index value
        2 LPOS key value [RANK index] [COUNT count] [MAXLEN count]
        2 (LMOVE key other (LEFT|RIGHT) (LEFT|RIGHT)|RPOPLPUSH key other)
        LMPOP <other> (LEFT|RIGHT) [COUNT count]
        queued (BLPOP|BRPOP) key [other] timeout
        queued (BLMOVE key other (LEFT|RIGHT) (LEFT|RIGHT)|BRPOPLPUSH key other) timeout
        queued BLMPOP timeout <other> (LEFT|RIGHT) [COUNT count]
    """,
    "zset": f"""
        6 ZADD key {{score member}}
        3 ZADD key [(NX|XX)] [(GT|LT)] [CH] (INCR score member|{{score member}})
        2 ZINCRBY key score member
        3 (ZREM|ZMSCORE) key {{member}}
        2 (ZSCORE|ZRANK|ZREVRANK) key member
        new (ZRANK|ZREVRANK) key member WITHSCORE
        (ZCARD key|ZCOUNT key bound bound)
        2 (ZRANGE key index index [REV]|ZREVRANGE key index index) [WITHSCORES]
        2 ZRANGE key bound bound BYSCORE [REV] {LIMIT} [WITHSCORES]
        2 (ZRANGEBYSCORE|ZREVRANGEBYSCORE) key bound bound [WITHSCORES] {LIMIT}
        ZRANGESTORE key other (index index [REV]|bound bound BYSCORE [REV] {LIMIT})
        (ZREMRANGEBYRANK key index index|ZREMRANGEBYSCORE key bound bound)
        2 (ZPOPMIN|ZPOPMAX) key [count]
        ZMPOP <other> (MIN|MAX) [COUNT count]
        queued ((BZPOPMIN|BZPOPMAX) key [other] timeout|BZMPOP timeout <other> (MIN|MAX) [COUNT count])
        (ZUNION|ZINTER) 2 key (other|setkey) {WEIGHING} [WITHSCORES]
        (ZUNIONSTORE|ZINTERSTORE) key 2 other (other|setkey) {WEIGHING}
        new (ZUNION|ZINTER) <other> AGGREGATE COUNT WITHSCORES
        (ZDIFF <other> [WITHSCORES]|ZDIFFSTORE key <other>|ZINTERCARD <other> [LIMIT count])
        ZRANDMEMBER key [index [WITHSCORES]]
        exact ZSCAN key {SCANNING}
    """,
    # Ranges of bytes are specified only where all scores are equal, so nothing else touches this key.
    "lex": f"""
        3 exact ZADD lexkey {{0 member}}
        2 (ZRANGEBYLEX|ZREVRANGEBYLEX) lexkey edge edge {LIMIT}
        ZRANGE lexkey edge edge BYLEX [REV] {LIMIT}
        exact ZRANGESTORE key lexkey edge edge BYLEX [REV] {LIMIT}
        2 (ZLEXCOUNT|ZREMRANGEBYLEX) lexkey edge edge
    """,
    "stream": f"""
        12 XADD key newid member value [member value]
        2 XADD key [NOMKSTREAM] [{THRESHOLD}] (newid|id) {{member value}}
        exact XADD key newid member value ; XADD key * member value
        exact EVAL fill_script 1 key newids value
        XTRIM key {THRESHOLD}
        exact XTRIM key MAXLEN ~ 301 [LIMIT count] ; XTRIM key MAXLEN 301
        2 XDEL key {{id}}
        XLEN key
        new XSETID key (newid|id) [MAXDELETEDID id]
        new exact XSETID key (newid|id) ENTRIESADDED (count|count|1000000|1000000|-1|X) [MAXDELETEDID id]
        3 (XRANGE|XREVRANGE) key position position [COUNT count]
        XREAD [COUNT count] STREAMS (key (id|$)|key other id id)
        new XREAD [COUNT count] STREAMS key +
        queued XREAD COUNT count BLOCK 0 STREAMS key (id|$)
        3 XGROUP CREATE key group (0|id|$) [MKSTREAM] [ENTRIESREAD count]
        XGROUP (SETID key group (0|id|$) [ENTRIESREAD count]|DESTROY key group)
        new XGROUP CREATECONSUMER key group consumer
        XGROUP DELCONSUMER key group consumer
        5 XREADGROUP GROUP group consumer [COUNT count] [NOACK] STREAMS key (fresh|fresh|0|id)
        queued XREADGROUP GROUP group consumer BLOCK 0 STREAMS key other fresh fresh
        2 XACK key group {{id}}
        2 XPENDING key group [[IDLE idle] position position count [consumer]]
        2 XCLAIM key group consumer idle {{id}} [(IDLE 5000000000|TIME 1000)] [RETRYCOUNT count] [FORCE] [JUSTID]
        XCLAIM key group consumer idle id LASTID id
        2 XAUTOCLAIM key group consumer idle position [COUNT count] [JUSTID]
        3 new XINFO (STREAM key [FULL [COUNT count]]|GROUPS key|CONSUMERS key group)
        2 new XADD key [NOMKSTREAM] ({REFERENCES}|{TRIMMING}|{TRIMMING}) newid member value
        2 new XTRIM key ({TRIMMING}|MINID id {REFERENCES})
        new exact XTRIM key (DELREF MAXLEN ~ count|(DELREF|ACKED) MINID ~ id) [LIMIT 0]
        2 new XDELEX key ([{REFERENCES}] IDS <id>|IDS <id> {REFERENCES})
        3 new XACKDEL key group ([{REFERENCES}] IDS <id>|IDS <id> {REFERENCES})
        4 new exact XADD key newid n 1 ; XADD key [{THRESHOLD}] IDMP producer message * member value
        2 new exact XADD key newid n 1 ; XADD key IDMPAUTO producer * (a 1|a 2|1 a|a 1 b 2|b 2 a 1|a 1 a 1)
        new XADD key (IDMP producer message|IDMPAUTO producer) [IDMPAUTO producer] newid member value
        new XCFGSET key [IDMP-DURATION (100|100|86400)] [IDMP-MAXSIZE (2|3|3|100)]
        4 new XNACK key group (SILENT|FAIL|FATAL) [FORCE] IDS <id> [RETRYCOUNT count] [FORCE]
        3 new exact XREADGROUP GROUP group consumer [COUNT count] CLAIM ages [NOACK] STREAMS key (fresh|fresh|fresh|0)
        new exact XREADGROUP GROUP group consumer CLAIM idle STREAMS (key fresh|key other fresh fresh)
        new exact XREADGROUP GROUP group consumer CLAIM (-1|X|1.5|5000000000000) STREAMS key fresh
        new exact queued XREADGROUP GROUP group consumer CLAIM ages BLOCK 0 STREAMS key fresh
        new XREAD CLAIM idle STREAMS key id
    """,
    # These are mixed into every family, and work on its keys.
    "generic": f"""
        4 (DEL|UNLINK) key [other]
        2 (EXISTS|TOUCH) key {{other}}
        TYPE key
        2 (RENAME|RENAMENX) key other
        2 COPY key other [DB database] [REPLACE]
        MOVE key database
        2 (EXPIRE key seconds|PEXPIRE key millis|EXPIREAT key unixtime|PEXPIREAT key unixmillis) {CONDITION}
        4 (TTL|PTTL|EXPIRETIME|PEXPIRETIME|PERSIST) key
        exact (KEYS pattern|SCAN {SCANNING} [TYPE (string|list|hash|set|zset|stream)])
        exact (SCAN|(HSCAN|SSCAN|ZSCAN) key) (X|0 COUNT (0|X)|0 MATCH|0 SOME THING)
        new (DBSIZE|RANDOMKEY)
        2 exact EVAL restore_script 2 key other (0|millis|unixmillis ABSTTL) [REPLACE]
        RESTORE key 0 value [REPLACE]
        new (SORT|SORT_RO) key {LIMIT} [GET #] [GET lookup] [(ASC|DESC)] [ALPHA]
        exact (SORT|SORT_RO) key {LIMIT} [GET #] [GET lookup] [(ASC|DESC)] ALPHA
        new exact SORT key [BY lookup] {LIMIT} [GET lookup] [(ASC|DESC)] [STORE other]
        exact SORT key (ALPHA|BY nosort) {LIMIT} [DESC] STORE other
        (SET weight (integer|float)|HSET weight field score)
        2 exact EVAL small_script 1 key value (integer|float)
    """,
}

SMALL_SCRIPTS = [
    "return {KEYS[1], ARGV[1], tonumber(ARGV[2]) % 1000, true, false, {ok = 'fine'}, {err = 'ERR bad'}, nil, 1}",
    "return cjson.encode({ARGV[1], tonumber(ARGV[2]), {a = cjson.null}})",
    "return cmsgpack.unpack(cmsgpack.pack({ARGV[1], #ARGV[2], {1, 2}}))",
    "return {redis.sha1hex(ARGV[1]), bit.bxor(#ARGV[1], 255), struct.pack('>I2s', 7, ARGV[2])}",
    "if redis.call('EXISTS', KEYS[1]) == 0 then return redis.call('RPUSH', KEYS[1], #ARGV[1] / 4, ARGV[2]) end",
    "redis.call('PERSIST', KEYS[1]) return redis.error_reply('FAILED after a write')",
    "redis.setresp(3) return {redis.call('TYPE', KEYS[1]), redis.pcall('ZSCORE', KEYS[1], 'none'), {double = 1.5}}",
]

SCRIPTS = {
    # A whole iteration in small steps. An element may come twice, and in any order.
    "scan_script": """
        local cursor, seen, all = '0', {}, {}
        repeat
          local page = redis.call(ARGV[1], KEYS[1], cursor, 'COUNT', ARGV[2])
          cursor = page[1]
          for _, text in ipairs(page[2]) do seen[redis.sha1hex(text)] = true end
        until cursor == '0'
        for digest in pairs(seen) do all[#all + 1] = digest end
        table.sort(all)
        return {#all, redis.sha1hex(table.concat(all))}""",
    # The servers pick different members, so the members are put back.
    "pop_script": """
        local taken, restored = redis.call('SPOP', KEYS[1], ARGV[1]), 0
        for _, member in ipairs(taken) do restored = restored + redis.call('SADD', KEYS[1], member) end
        return {#taken, restored}""",
    "fill_script": """
        for ms = ARGV[1], ARGV[2] do redis.call('XADD', KEYS[1], string.format('%d-0', ms), 'n', ARGV[3]) end""",
    # Each server restores its own payload.
    "restore_script": """
        if redis.call('TYPE', KEYS[1]).ok == 'stream' and redis.call('XLEN', KEYS[1]) == 0 then return 'no entries' end
        local payload = redis.call('DUMP', KEYS[1])
        return payload and redis.pcall('RESTORE', KEYS[2], ARGV[1], payload, unpack(ARGV, 2))""",
}

# Any request may be sent through one of these.
RELAYS = ["return redis.call(unpack(ARGV))", "return redis.pcall(unpack(ARGV))"]
