package wire

// Type says what a packet is.
type Type int8

// The types that clients use. Those of replication, clustering and federation are left out.
const (
	TypePing               Type = 10
	TypeDisconnectConsumer Type = 12
	TypeException          Type = 20
	TypeNull               Type = 21
	TypeConfirmed          Type = 22
	TypeCreateSession      Type = 30
	TypeSessionCreated     Type = 31
	TypeReattach           Type = 32
	TypeReattached         Type = 33
	TypeCreateQueue        Type = 34
	TypeDeleteQueue        Type = 35
	TypeCreateSharedQueue  Type = 36
	TypeXAFailed           Type = 39
	TypeCreateConsumer     Type = 40
	TypeAck                Type = 41
	TypeExpired            Type = 42
	TypeCommit             Type = 43
	TypeRollback           Type = 44
	TypeQueueQuery         Type = 45
	TypeQueueInfo          Type = 46
	TypeAddressQuery       Type = 49
	TypeAddressInfo        Type = 50
	TypeXAStart            Type = 51
	TypeXAEnd              Type = 52
	TypeXACommit           Type = 53
	TypeXAPrepare          Type = 54
	TypeXAResult           Type = 55
	TypeXARollback         Type = 56
	TypeXAJoin             Type = 57
	TypeXASuspend          Type = 58
	TypeXAResume           Type = 59
	TypeXAForget           Type = 60
	TypeXARecover          Type = 61
	TypeXAInDoubt          Type = 62
	TypeXASetTimeout       Type = 63
	TypeXATimeoutSet       Type = 64
	TypeXAGetTimeout       Type = 65
	TypeXATimeout          Type = 66
	TypeStart              Type = 67
	TypeStop               Type = 68
	TypeClose              Type = 69
	TypeConsumerCredit     Type = 70
	TypeSend               Type = 71
	TypeSendLarge          Type = 72
	TypeSendChunk          Type = 73
	TypeCloseConsumer      Type = 74
	TypeReceive            Type = 75
	TypeReceiveLarge       Type = 76
	TypeReceiveChunk       Type = 77
	TypeForceDelivery      Type = 78
	TypeRequestCredit      Type = 79
	TypeGrantCredit        Type = 80
	TypeIndividualAck      Type = 81
	TypeRefuseCredit       Type = 82
	TypeMetadata           Type = 105
	TypeUniqueMetadata     Type = 106
	TypeSubscribeTopology  Type = 113
	TypeTopology           Type = 114

	TypeCheckFailover       Type = -4
	TypeFailoverChecked     Type = -5
	TypeQueueInfoV2         Type = -7
	TypeAddressInfoV2       Type = -8
	TypeAddressInfoV3       Type = -10
	TypeCreateAddress       Type = -11
	TypeCreateQueueV2       Type = -12
	TypeCreateSharedQueueV2 Type = -13
	TypeQueueInfoV3         Type = -14
	TypeAddressInfoV4       Type = -15
	TypeTopologyV4          Type = -17
	TypeCreateSessionV2     Type = -18
)

// newPacket returns the empty packet of a type, or nil.
func (c *Coder) newPacket(t Type) Packet {
	switch t {
	case TypeSend, TypeSendLarge:
		c.send = Send{}
		return &c.send
	case TypeAck, TypeIndividualAck, TypeExpired:
		c.ack = Ack{}
		return &c.ack
	case TypeSendChunk, TypeReceiveChunk:
		c.chunk = Chunk{}
		return &c.chunk
	case TypeReceive, TypeReceiveLarge:
		return &Receive{}
	case TypeCommit, TypeStart, TypeStop, TypeClose, TypeXASuspend, TypeXARecover, TypeXAGetTimeout:
		return Empty{}
	case TypeRollback, TypeFailoverChecked, TypeXATimeoutSet:
		return &Flag{}
	case TypeConfirmed, TypeSessionCreated, TypeXASetTimeout, TypeXATimeout:
		return &Number{}
	case TypeDeleteQueue, TypeQueueQuery, TypeAddressQuery:
		return &Name{}
	case TypeCloseConsumer, TypeDisconnectConsumer, TypeConsumerCredit, TypeForceDelivery:
		return &ConsumerControl{}
	case TypeRequestCredit, TypeGrantCredit, TypeRefuseCredit:
		return &ProducerCredit{}
	case TypeXAStart, TypeXAJoin, TypeXAResume, TypeXAEnd, TypeXAPrepare, TypeXACommit, TypeXARollback, TypeXAForget, TypeXAFailed:
		return &XA{}
	case TypeXAResult:
		return &XAResult{}
	case TypeXAInDoubt:
		return &InDoubt{}
	case TypeNull, TypeException:
		return &Response{}
	case TypePing:
		return &Ping{}
	case TypeSubscribeTopology:
		return &SubscribeTopology{}
	case TypeTopology, TypeTopologyV4:
		return &Topology{}
	case TypeCheckFailover:
		return &CheckFailover{}
	case TypeCreateSession, TypeCreateSessionV2:
		return &CreateSession{}
	case TypeReattach:
		return &Reattach{}
	case TypeReattached:
		return &Reattached{}
	case TypeMetadata, TypeUniqueMetadata:
		return &Metadata{}
	case TypeCreateAddress:
		return &CreateAddress{}
	case TypeCreateQueue, TypeCreateQueueV2, TypeCreateSharedQueue, TypeCreateSharedQueueV2:
		return &CreateQueue{}
	case TypeQueueInfo, TypeQueueInfoV2, TypeQueueInfoV3:
		return &QueueInfo{}
	case TypeAddressInfo, TypeAddressInfoV2, TypeAddressInfoV3, TypeAddressInfoV4:
		return &AddressInfo{}
	case TypeCreateConsumer:
		return &CreateConsumer{}
	}
	return nil
}

// TopologyType returns the type that tells a client of this version the topology.
func (v Version) TopologyType() Type {
	if v >= VersionedTopology {
		return TypeTopologyV4
	}
	return TypeTopology
}

// QueueInfoType returns the type that describes a queue in this version.
func (v Version) QueueInfoType() Type {
	switch {
	case v >= Artemis2:
		return TypeQueueInfoV3
	case v >= AutoCreateQueues:
		return TypeQueueInfoV2
	}
	return TypeQueueInfo
}

// AddressInfoType returns the type that describes an address in this version.
func (v Version) AddressInfoType() Type {
	switch {
	case v >= Artemis2:
		return TypeAddressInfoV4
	case v >= AutoCreateTopics:
		return TypeAddressInfoV3
	case v >= AutoCreateQueues:
		return TypeAddressInfoV2
	}
	return TypeAddressInfo
}

// WantsAnswer says whether the client waits for an answer to a packet of its session, and under which correlation id.
func (f Frame) WantsAnswer() (wants bool, correlation int64) {
	switch p := f.Packet.(type) {
	case *Send:
		return p.Answer, p.Correlation
	case *Chunk:
		return p.Answer, p.Correlation
	case *Ack:
		wants = p.Answer
	case *Metadata:
		wants = p.Answer
	case *CreateAddress:
		wants = p.Answer
	case *CreateQueue:
		wants = p.Answer
	case *CreateConsumer:
		wants = p.Answer
	case *ConsumerControl:
		wants = f.Type == TypeCloseConsumer
	case *ProducerCredit:
	default:
		wants = f.Type != TypeStart && f.Type != TypeConfirmed && f.Type != TypeXAFailed
	}
	return wants, NoCorrelation
}

// Counted says whether a client with a confirmation window keeps the packet until it is confirmed.
func (f Frame) Counted() bool {
	if p, ok := f.Packet.(*Metadata); ok {
		return p.Answer
	}
	return f.Type != TypeConfirmed
}
